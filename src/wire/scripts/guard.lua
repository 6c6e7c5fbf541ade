-- Changes the guard in KEYS[1]: "TG", then each owner (16 bytes) and its end (15 digits). ARGV[1]
-- is 'add', 'renew' or 'remove', for the owner ARGV[2], who is to hold it for ARGV[3] ms.
-- Gives 1 if that owner holds it afterwards.
--#include now
local value = redis.pcall('GETRANGE', KEYS[1], 0, 1) == 'TG' and redis.call('GET', KEYS[1]) or ''
local owners, last, holds = {'TG'}, 0, ARGV[1] == 'add'
for at = 3, #value - 30, 31 do
    local ends = tonumber(value:sub(at + 16, at + 30)) or 0
    local alive = ends > now and ends <= now + 60000
    if value:sub(at, at + 15) == ARGV[2] then
        holds = holds or alive and ARGV[1] == 'renew'
    elseif alive then
        owners[#owners + 1] = value:sub(at, at + 30)
        last = math.max(last, ends)
    end
end
if not holds and value == '' then return 0 end
if holds then
    owners[#owners + 1] = ARGV[2] .. string.format('%015.0f', now + ARGV[3])
    last = math.max(last, now + ARGV[3])
end
-- A full Redis lets a script write once it has deleted.
redis.call('DEL', KEYS[1])
if last == 0 then return 0 end
return redis.pcall('SET', KEYS[1], table.concat(owners), 'PX', last - now).ok and holds and 1 or 0
