-- Deletes KEYS, and announces ARGV[2] on the channel ARGV[1] unless that is empty. Then, if given,
-- puts the lease ARGV[3] in KEYS[1] for ARGV[4] ms. Deleting comes first: a full Redis allows it.
redis.call('DEL', unpack(KEYS))
if ARGV[1] ~= '' then redis.call('PUBLISH', ARGV[1], ARGV[2]) end
if ARGV[3] then redis.pcall('SET', KEYS[1], ARGV[3], 'PX', ARGV[4]) end
return 1
