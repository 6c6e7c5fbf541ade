-- Adds the name ARGV[2] to the sorted set KEYS[1], due in ARGV[1] ms, or gives 0 if Redis refuses.
local due = string.format('%015.0f', now + ARGV[1])
local member = due .. ARGV[2]
if type(redis.pcall('ZADD', KEYS[1], due, member)) ~= 'number' then return 0 end
local life = math.max(redis.call('PTTL', KEYS[1]), ARGV[1] + 86400000)
redis.call('PEXPIRE', KEYS[1], string.format('%.0f', life))
