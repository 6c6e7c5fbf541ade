-- As schedule.lua, but in place of the member ARGV[3]. Gives 1 if that was still there, and the new
-- member. Removing comes first: a full Redis lets a script write once it has deleted.
--#include now
local removed = redis.call('ZREM', KEYS[1], ARGV[3])
--#include schedule
return {removed, member}
