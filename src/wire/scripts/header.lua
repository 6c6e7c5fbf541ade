-- Gives as much of KEYS[1] as a record's header takes; nothing if it is not a string.
local header = redis.pcall('GETRANGE', KEYS[1], 0, 47)
return type(header) == 'string' and header or ''
