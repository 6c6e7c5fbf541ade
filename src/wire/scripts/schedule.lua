-- Notes in the sorted set KEYS[1] that the name ARGV[2] is to be invalidated in ARGV[1] ms, and
-- gives 1; or 0 if Redis refuses. A member is its time (15 digits), then the name.
--#include now
--#include schedule
return 1
