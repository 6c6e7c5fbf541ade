-- If KEYS[1] still holds the lease ARGV[1], makes it last ARGV[2] ms from now.
if redis.pcall('GETRANGE', KEYS[1], 0, 17) ~= ARGV[1]:sub(1, 18) then return 0 end
return redis.call('PEXPIRE', KEYS[1], ARGV[2])
