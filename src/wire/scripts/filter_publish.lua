-- If the log KEYS[2] still has the id ARGV[1], and the root stamp KEYS[3] is the filter's, makes
-- KEYS[1] the filter ARGV[3] for ARGV[4] ms, with the hashes logged from byte ARGV[2] on. Gives 1.
--#include set_bits
if redis.pcall('GETRANGE', KEYS[2], 0, 31) ~= ARGV[1] then return 0 end
if redis.pcall('GETRANGE', KEYS[3], 16, 31) ~= ARGV[3]:sub(32, 47) then return 0 end
local added = redis.call('GETRANGE', KEYS[2], ARGV[2], -1)
if #added % 20 ~= 0 or added:find('%D') then return 0 end
redis.call('SET', KEYS[1], ARGV[3], 'PX', ARGV[4])
return set_bits(added) and 1 or 0
