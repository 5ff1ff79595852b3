-- Returns a cost, in ARGV, to each bucket in KEYS. `take.lua` describes a bucket.
--
-- Its time and its expiry stay as they are, so no rate is needed. A missing bucket is full.
for i, key in ipairs(KEYS) do
  local bucket = redis.call('GET', key)
  if bucket then
    local was_used, at = string.match(bucket, '^(%S+) (%S+)$')
    local used, millis_left = was_used - ARGV[i], redis.call('PTTL', key)
    if used <= 0 then
      redis.call('DEL', key)
    else
      redis.call('SET', key, string.format('%.17g %s', used, at))
      if millis_left >= 0 then
        redis.call('PEXPIRE', key, string.format('%.0f', millis_left + 1))
      end
    end
  end
end
return 0
