-- Leases due work in every lane of one upstream, earlier lanes first.
--
-- KEYS[1]  the upstream's meta hash, whose field 'free' is when the rate budget
--          next allows a call
-- KEYS[2]  the tasks that hold a slot, by when their windows close
-- KEYS[3]  and on, for each lane: due, ready, leased
-- ARGV[1]  now
-- ARGV[2]  the horizon: how far ahead work is leased
-- ARGV[3]  milliseconds between metered calls, or 0
-- ARGV[4]  and on, for each lane: most leases, their end, most slots or 0, metered
--
-- Returns when to call again, or 0, and then the lane's number, the member and
-- its time for each lease.

local call = redis.call
local meta, slots = KEYS[1], KEYS[2]
local now, horizon, interval = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local free = math.max(now, interval > 0 and tonumber(call('HGET', meta, 'free')) or 0)
local ahead, spent, out = horizon - now, false, {0}

local function again(at)
  if out[1] == 0 or at < out[1] then out[1] = math.ceil(math.max(at, now)) end
end

local function first(key)
  return tonumber(call('ZRANGE', key, 0, 0, 'WITHSCORES')[2] or 0)
end

local function range(key, from, to, n)
  return call('ZRANGEBYSCORE', key, from, to, 'WITHSCORES', 'LIMIT', 0, n)
end

local function sweep(lane, due, ready, leased)
  local a = 4 + lane * 4
  local most, ends, mostSlots = tonumber(ARGV[a]), ARGV[a + 1], tonumber(ARGV[a + 2])
  local metered = interval > 0 and ARGV[a + 3] == '1'

  local lapsed = range(leased, '-inf', ARGV[1], 500)
  for i = 1, #lapsed, 2 do
    call('ZREM', leased, lapsed[i])
    call('ZADD', due, 'NX', 1, lapsed[i])
  end

  -- Overdue work is ranked by its window, if that is open, else by its due time.
  local overdue = range(due, '-inf', ARGV[1], 500)
  for i = 1, #overdue, 2 do
    local window = call('ZSCORE', slots, overdue[i])
    call('ZADD', ready, (window and tonumber(window) > now) and window or overdue[i + 1], overdue[i])
    call('ZREM', due, overdue[i])
  end

  local room = most - call('ZCARD', leased)
  if room > 0 and mostSlots > 0 then
    -- Work leased in an earlier lane may be about to want a slot too, as the next
    -- step of a chain is.
    local taken = call('ZCARD', slots)
    for other = 0, lane do
      for _, member in ipairs(call('ZRANGE', KEYS[5 + other * 3], 0, -1)) do
        if not call('ZSCORE', slots, member) then taken = taken + 1 end
      end
    end
    room = math.min(room, mostSlots - taken)
  end
  if metered then room = math.min(room, math.floor((horizon - free) / interval) + 1) end

  local function take(key, from, to)
    if room <= 0 then return end
    local found = range(key, from, to, room)
    for i = 1, #found, 2 do
      local at = key == due and tonumber(found[i + 1]) or now
      if metered then at, free, spent = math.ceil(free), free + interval, true end
      call('ZREM', key, found[i])
      call('ZADD', leased, ends, found[i])
      out[#out + 1], out[#out + 2], out[#out + 3] = lane, found[i], at
      room = room - 1
    end
  end
  take(ready, '(' .. ARGV[1], '+inf')
  take(ready, '-inf', ARGV[1])
  -- A call leased ahead of its time would leave a gap in the budget before it.
  if not metered then take(due, '(' .. ARGV[1], ARGV[2]) end

  local dueAt, lapsesAt = first(due), first(leased)
  if dueAt > 0 then again((room > 0 and not metered) and dueAt - ahead / 2 or dueAt) end
  if lapsesAt > 0 then again(lapsesAt) end
  if metered and free > horizon and call('ZCARD', ready) > 0 then again(free - ahead / 2) end
end

for lane = 0, (#KEYS - 2) / 3 - 1 do
  local due, ready, leased = KEYS[3 + lane * 3], KEYS[4 + lane * 3], KEYS[5 + lane * 3]
  if call('EXISTS', due, ready, leased) > 0 then sweep(lane, due, ready, leased) end
end

if spent then call('HSET', meta, 'free', string.format('%.3f', free)) end
return out
