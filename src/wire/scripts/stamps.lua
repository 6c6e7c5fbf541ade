-- Gives the value of each stamp in KEYS, making it live for at least ARGV[1] ms. One that is
-- missing, or is of another incarnation (unless ARGV[2] is '1'), first becomes ARGV[3]: this
-- server's incarnation and a new token. Where Redis refuses that write, the answer is nil.
local new, values = ARGV[3], {}
for i, key in ipairs(KEYS) do
    local value = redis.pcall('GET', key)
    if type(value) == 'string' and #value == #new and
        (ARGV[2] == '1' or value:sub(1, 16) == new:sub(1, 16)) and
        redis.call('PTTL', key) >= 0 then
        redis.pcall('PEXPIRE', key, ARGV[1], 'GT')
    else
        value = redis.pcall('SET', key, new, 'PX', ARGV[1]).ok and new or false
    end
    values[i] = value
end
return values
