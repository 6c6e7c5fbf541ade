-- Lists the instance ARGV[1] in the sorted set KEYS[1], with its report ARGV[2] in KEYS[2], for
-- ARGV[3] ms. With no report, removes it. Deleting comes first: a full Redis then allows the rest.
--#include now
redis.call('DEL', KEYS[2])
if not ARGV[2] then return redis.call('ZREM', KEYS[1], ARGV[1]) end
local gone = redis.pcall('ZRANGE', KEYS[1], '-inf', now - ARGV[3], 'BYSCORE', 'LIMIT', 0, 100)
if gone.err then redis.call('DEL', KEYS[1]) end
if gone[1] then redis.call('ZREM', KEYS[1], unpack(gone)) end
if not redis.pcall('SET', KEYS[2], ARGV[2], 'PX', ARGV[3]).ok then return 0 end
redis.pcall('ZADD', KEYS[1], string.format('%.0f', now), ARGV[1])
return redis.call('PEXPIRE', KEYS[1], ARGV[3])
