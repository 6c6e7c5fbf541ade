-- Gives how long it is until the sorted set KEYS[1] is next worth a look, or -1, and then up to
-- ARGV[1] members that are due. Those are hidden from others for ARGV[2] ms.
--#include now
local first = redis.pcall('ZRANGE', KEYS[1], 0, ARGV[1] - 1, 'WITHSCORES')
local answer = {#first > 0 and 0 or -1}
for i = 1, #first, 2 do
    if tonumber(first[i + 1]) > now then
        answer[1] = math.min(first[i + 1] - now, 86400000)
        break
    end
    redis.pcall('ZADD', KEYS[1], string.format('%.0f', now + ARGV[2]), first[i])
    answer[#answer + 1] = first[i]
end
return answer
