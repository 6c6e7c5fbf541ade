-- Raises the version in KEYS[1] to ARGV[1], for at least ARGV[2] ms, and gives 1. Gives 0 if it is
-- higher already, and 2 if Redis refuses the write.
local floor, version = redis.pcall('GET', KEYS[1]), ARGV[1]
local life = redis.call('PTTL', KEYS[1])
if type(floor) == 'string' and life >= 0 and floor:match('^%d+$') and
    (#floor > #version or #floor == #version and floor > version) then
    return 0
end
life = string.format('%.0f', math.max(life, ARGV[2]))
return redis.pcall('SET', KEYS[1], version, 'PX', life).ok and 1 or 2
