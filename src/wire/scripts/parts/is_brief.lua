-- Whether KEYS[1] ends soon, as every lease and guard does. Anything else must not block its key.
local function is_brief()
    local left = redis.call('PTTL', KEYS[1])
    return left >= 0 and left <= 60000
end
