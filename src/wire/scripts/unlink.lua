-- Unlinks each of KEYS, which are records' keys, unless it holds a guard. Gives how many were
-- unlinked, and how many were guarded.
local unlinked, guarded = {}, 0
for _, key in ipairs(KEYS) do
    local left = redis.pcall('GETRANGE', key, 0, 1) == 'TG' and redis.call('PTTL', key) or -1
    if left >= 0 and left <= 60000 then
        guarded = guarded + 1
    else
        unlinked[#unlinked + 1] = key
    end
end
return {#unlinked > 0 and redis.call('UNLINK', unpack(unlinked)) or 0, guarded}
