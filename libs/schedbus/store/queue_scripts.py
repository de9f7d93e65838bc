"""The work queue's moves, each atomic. Times are microseconds on Redis's own clock."""

from schedbus.store.connection import Script
from schedbus.store.throttle import BUCKET

PARTS = ("fresh", "resync", "delayed", "running", "holders", "dirty", "failures", "meta", "bell")

_QUEUE = """
local fresh, resync  = KEYS[1], KEYS[2] -- zsets: waiting keys, by when they came
local delayed        = KEYS[3]          -- zset: one timer for each key
local running        = KEYS[4]          -- zset: held keys, by the end of their lease
local holders, dirty = KEYS[5], KEYS[6] -- hashes: who holds a key; the lane it was added to since
local failures, meta = KEYS[7], KEYS[8] -- hashes: attempts and error; counters and positions
local bell           = KEYS[9]          -- stream: wakes the idle replicas
local now = args.now or clock()

local function waiting() return redis.call('ZCARD', fresh) + redis.call('ZCARD', resync) end
local function earliest(key) return tonumber(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]) end
local function ring() redis.call('XADD', bell, 'MAXLEN', 1, '*', 'ring', 1) end

local function add(key, lane)
  if redis.call('ZSCORE', running, key) then
    redis.call(lane == 'fresh' and 'HSET' or 'HSETNX', dirty, key, lane)
  elseif not redis.call('ZSCORE', fresh, key) then
    if waiting() == 0 then ring() end
    -- Stamps never tie, or the order would be that of the names.
    local stamp = math.max(now, tonumber(redis.call('HGET', meta, 'stamp') or 0) + 1)
    redis.call('HSET', meta, 'stamp', stamp)
    if lane == 'fresh' then redis.call('ZREM', resync, key) end
    redis.call('ZADD', lane == 'fresh' and fresh or resync, 'NX', stamp, key)
  end
end

local function add_after(key, delay)
  if delay <= 0 then return add(key, 'fresh') end
  if now + delay < (earliest(delayed) or math.huge) then ring() end
  redis.call('ZADD', delayed, 'LT', now + delay, key)
end

local function release(key)
  redis.call('ZREM', running, key)
  redis.call('HDEL', holders, key)
  local lane = redis.call('HGET', dirty, key)
  if lane then
    redis.call('HDEL', dirty, key)
    add(key, lane)
  end
end

local function attempts(key)
  local failure = redis.call('HGET', failures, key)
  return failure and cjson.decode(failure).attempts or 0
end
"""

ADD = Script(
    BUCKET,
    _QUEUE,
    """
    local trigger = args.trigger
    if trigger then
      -- Both checks fail after Redis has lost writes, and the trigger then starts over.
      local state, field = KEYS[10], 'trigger:' .. trigger.kind
      local position = redis.call('HGET', meta, field)
      if (position and cjson.decode(position).token or '') ~= trigger.follows then return 0 end
      local cache = cjson.decode(redis.call('HGET', state, trigger.kind) or '{}')
      if cache.epoch ~= trigger.epoch or cache.sequence < trigger.sequence then return 0 end
      redis.call('HSET', meta, field, trigger.position)
    end
    for _, key in ipairs(args.fresh) do add_after(key, args.delay or 0) end
    for _, key in ipairs(args.resync) do add(key, 'resync') end
    return 1
    """,
)

TAKE = Script(
    BUCKET,
    _QUEUE,
    """
    -- First, so that a Redis at maxmemory refuses the whole script.
    local turn = redis.call('HINCRBY', meta, 'turn', 0)
    for _, key in ipairs(redis.call('ZRANGEBYSCORE', running, '-inf', now, 'LIMIT', 0, 1000)) do
      release(key)
      add(key, 'fresh')
    end
    for _, key in ipairs(redis.call('ZRANGEBYSCORE', delayed, '-inf', now, 'LIMIT', 0, 1000)) do
      redis.call('ZREM', delayed, key)
      add(key, 'fresh')
    end

    local taken = {}
    while #taken < args.count and waiting() > 0 do
      turn = (turn + 1) % args.resync_share
      local first, second = fresh, resync
      if turn == 0 then first, second = resync, fresh end
      local popped = redis.call('ZPOPMIN', redis.call('ZCARD', first) > 0 and first or second)
      local key = popped[1]
      redis.call('ZADD', running, now + args.lease, key)
      redis.call('HSET', holders, key, args.holder)
      taken[#taken + 1] = {key, attempts(key) + 1, math.max(now - popped[2], 0)}
    end
    redis.call('HSET', meta, 'turn', turn)
    local due = earliest(delayed)
    return {taken, due and math.max(due - now, 0) or -1}
    """,
)

RENEW = Script(
    BUCKET,
    _QUEUE,
    """
    local lost = {}
    for at, key in ipairs(args.keys) do
      if redis.call('HGET', holders, key) == args.holders[at] then
        redis.call('ZADD', running, now + args.lease, key)
      else
        lost[#lost + 1] = at - 1
      end
    end
    return lost
    """,
)

FINISH = Script(
    BUCKET,
    _QUEUE,
    """
    local key = args.key
    if redis.call('HGET', holders, key) ~= args.holder then
      -- Our writes may have landed after those of the key's next holder, so it must run again.
      add(key, 'fresh')
      return 0
    end

    local delay = args.delay
    if args.error then
      local count, limiter = attempts(key), args.limiter
      if limiter then
        delay = math.max(
          math.min(limiter.base * 2 ^ math.min(count, 40), limiter.cap),
          draw(meta, 'bucket', now, limiter.interval, limiter.burst),
          limiter.at_least)
        delay = math.min(delay, args.delay or delay)
      end
      redis.call('HSET', failures, key, cjson.encode({attempts = count + 1, error = args.error}))
    elseif args.forget then
      redis.call('HDEL', failures, key)
    end
    release(key)
    if delay then add_after(key, delay) end
    return delay or -1
    """,
)

INSPECT = Script(
    BUCKET,
    _QUEUE,
    """
    local failing, cursor = {}, '0'
    while #failing < args.limit do
      local page = redis.call('HSCAN', failures, cursor, 'COUNT', 100)
      for i = 1, math.min(#page[2], 2 * (args.limit - #failing)), 2 do
        local key = page[2][i]
        failing[#failing + 1] = {key, page[2][i + 1], redis.call('ZSCORE', delayed, key)}
      end
      cursor = page[1]
      if cursor == '0' then break end
    end
    local counts = {}
    for at, key in ipairs({fresh, resync, running, delayed}) do
      counts[at] = redis.call('ZCARD', key)
    end
    return {counts, redis.call('HLEN', failures), failing}
    """,
)
