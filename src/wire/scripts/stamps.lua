-- Gives the value of each stamp in KEYS, making it live for at least ARGV[1] ms. One that is
-- missing, or is of another incarnation (unless ARGV[2] is '1'), first becomes ARGV[3]: this
-- server's incarnation and a new token. Where Redis refuses that write, the answer is nil.
-- A token that replaces another incarnation's ends with the start of that one, so that a failover
-- can be told from an invalidation afterwards.
local new, values = ARGV[3], {}
for i, key in ipairs(KEYS) do
    local value = redis.pcall('GET', key)
    local is_stamp = type(value) == 'string' and #value == #new
    local is_foreign = is_stamp and ARGV[2] ~= '1' and value:sub(1, 16) ~= new:sub(1, 16)
    if is_stamp and not is_foreign and redis.call('PTTL', key) >= 0 then
        redis.pcall('PEXPIRE', key, ARGV[1], 'GT')
    else
        value = is_foreign and new:sub(1, 28) .. value:sub(17, 20) or new
        value = redis.pcall('SET', key, value, 'PX', ARGV[1]).ok and value or false
    end
    values[i] = value
end
return values
