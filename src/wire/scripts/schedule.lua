-- Notes in the sorted set KEYS[1] that the name ARGV[2] is to be invalidated in ARGV[1] ms, and
-- gives 1; or 0 if Redis refuses. A member is its time (15 digits), then the name.
--#include now
local due = string.format('%015.0f', now + ARGV[1])
if type(redis.pcall('ZADD', KEYS[1], due, due .. ARGV[2])) ~= 'number' then return 0 end
local life = math.max(redis.call('PTTL', KEYS[1]), ARGV[1] + 86400000)
redis.call('PEXPIRE', KEYS[1], string.format('%.0f', life))
return 1
