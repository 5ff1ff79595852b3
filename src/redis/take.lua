-- Takes a cost from every bucket in KEYS, or from none. ARGV has four numbers for each: the cost,
-- the capacity, the refill, and its period in microseconds. Returns the microseconds to wait, or 0.
--
-- A bucket is "<tokens used> <when, in microseconds>". It expires once it is full again.
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local wait, writes = 0, {}

for i, key in ipairs(KEYS) do
  local cost, capacity = tonumber(ARGV[4 * i - 3]), tonumber(ARGV[4 * i - 2])
  local micros_per_token = ARGV[4 * i] / ARGV[4 * i - 1]
  local used, at = 0, now
  local bucket = redis.call('GET', key)
  if bucket then
    local was_used, was_at = string.match(bucket, '^(%S+) (%S+)$')
    -- A clock that is set back refills nothing twice.
    at = math.max(now, tonumber(was_at))
    used = math.max(0, was_used - (at - was_at) / micros_per_token)
  end
  used = used + cost
  if used > capacity then
    wait = math.max(wait, at - now + (used - capacity) * micros_per_token)
  end
  local millis_to_full = math.ceil((at - now + used * micros_per_token) / 1000) + 1
  writes[i] = { string.format('%.17g %.0f', used, at), string.format('%.0f', millis_to_full) }
end

if wait == 0 then
  for i, key in ipairs(KEYS) do
    redis.call('SET', key, writes[i][1], 'PX', writes[i][2])
  end
end
return math.ceil(wait)
