-- Names the commands that this user may not run on the key KEYS[1] or the channel ARGV[1], or gives
-- nil. ARGV[2] is 'S' on Cluster, whose channels are sharded.
local key, channel, missing = KEYS[1], ARGV[1], {}
for _, command in ipairs({
    {'GET', key}, {'MGET', key}, {'PTTL', key}, {'GETRANGE', key, '0', '0'}, {'SET', key, ''},
    {'SETRANGE', key, '0', ''}, {'PEXPIRE', key, '1'}, {'DEL', key}, {'PING'}, {'EVAL', '', '0'},
    {'ZADD', key, '0', ''}, {'ZRANGE', key, '0', '0'}, {'ZREM', key, ''},
    {'SETBIT', key, '0', '0'}, {'STRLEN', key}, {'APPEND', key, ''},
    {ARGV[2] .. 'PUBLISH', channel, ''}, {ARGV[2] .. 'SUBSCRIBE', channel},
    ARGV[2] == 'S' and {'ASKING'} or nil,
}) do
    if not redis.acl_check_cmd(unpack(command)) then missing[#missing + 1] = command[1] end
end
return missing[1] and table.concat(missing, ', ') or false
