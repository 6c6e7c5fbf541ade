-- Puts the lease ARGV[1] in KEYS[1] for ARGV[2] ms, and gives 1. Gives 0 if another lease is
-- there, and notes in it that someone waits. Gives 2 if a value is there other than the one that
-- the caller rejected, which starts with ARGV[3]. Gives 3 if a guard is there.
--#include is_brief
local head = redis.pcall('GETRANGE', KEYS[1], 0, 31)
if type(head) == 'string' and head ~= '' then
    if head:find('^TL................[01]') then
        if head:sub(1, 18) == ARGV[1]:sub(1, 18) then return 1 end
        if is_brief() then
            if head:sub(19, 19) ~= '1' then redis.pcall('SETRANGE', KEYS[1], 18, '1') end
            return 0
        end
    elseif head:sub(1, 2) == 'TG' and is_brief() then
        return 3
    elseif head ~= ARGV[3] then
        return 2
    end
end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
