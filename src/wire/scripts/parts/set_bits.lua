-- Puts hashes, of 20 digits each, in the filter KEYS[1]. Deletes it if that fails.
local function set_bits(hashes)
    local head = redis.pcall('GETRANGE', KEYS[1], 0, 14)
    if type(head) ~= 'string' then return false end
    local probes, bits = head:match('^TF1(%d%d)(0%d%d%d%d%d%d%d%d%d)$')
    if not probes or tonumber(bits) == 0 then return false end
    for at = 1, #hashes, 20 do
        local low, high = hashes:sub(at, at + 9), hashes:sub(at + 10, at + 19)
        for i = 0, probes - 1 do
            local bit = 440 + (low + i * high) % bits
            if type(redis.pcall('SETBIT', KEYS[1], bit, 1)) ~= 'number' then
                redis.call('DEL', KEYS[1])
                return false
            end
        end
    end
    return true
end
