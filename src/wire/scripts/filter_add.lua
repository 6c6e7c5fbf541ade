-- Adds the hash ARGV[1] to the filter KEYS[1] and to the log KEYS[2], where they exist. Either is
-- deleted if it cannot take it.
--#include set_bits
set_bits(ARGV[1])
local size = redis.pcall('STRLEN', KEYS[2])
if size ~= 0 and (type(size) ~= 'number' or size > 4000020 or
    type(redis.pcall('APPEND', KEYS[2], ARGV[1])) ~= 'number') then
    redis.call('DEL', KEYS[2])
end
return 1
