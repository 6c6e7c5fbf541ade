-- Makes sure of the log KEYS[1], for ARGV[1] ms, and gives its id and its size. Builds share a log
-- until it is half full. A new one starts with its id, ARGV[2].
local size = redis.pcall('STRLEN', KEYS[1])
if type(size) ~= 'number' or size < 32 or size > 2000000 or (size - 32) % 20 ~= 0 then
    redis.call('SET', KEYS[1], ARGV[2])
    size = 32
end
redis.call('PEXPIRE', KEYS[1], ARGV[1])
return {redis.call('GETRANGE', KEYS[1], 0, 31), size}
