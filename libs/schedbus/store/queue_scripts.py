"""The work queue's moves, each atomic. Times are microseconds on Redis's own clock."""

from schedbus.store.connection import Script
from schedbus.store.queue_fairness import EARLY_RETRIES, TURNS
from schedbus.store.throttle import BUCKET

PARTS = (
    *("fresh", "resync", "delayed", "running", "holders", "dirty", "failures", "meta", "bell"),
    *("fresh-index", "fresh-turns", "resync-index", "resync-turns", "early"),
)

_QUEUE = """
local fresh, resync  = KEYS[1], KEYS[2] -- zsets: waiting keys, by when they came
local delayed        = KEYS[3]          -- zset: one timer for each key
local running        = KEYS[4]          -- zset: held keys, by the end of their lease
local holders, dirty = KEYS[5], KEYS[6] -- hashes: who holds a key; the lane it was added to since
local failures, meta = KEYS[7], KEYS[8] -- hashes: attempts and error; counters and positions
local bell           = KEYS[9]          -- stream: wakes the idle replicas
local lanes = {
  -- index: zset of a lane's keys as namespace/STAMPkey, in the order of that text
  -- turns: zset of their namespaces, by when each came or was last served
  -- mark:  the field of `meta` with the last stamp that the index has taken in
  fresh  = {keys = fresh,  index = KEYS[10], turns = KEYS[11], mark = 'indexed:fresh'},
  resync = {keys = resync, index = KEYS[12], turns = KEYS[13], mark = 'indexed:resync'},
}
local early          = KEYS[14]         -- zset: first retries, by the end of their own backoff
local now = args.now or clock()

local function waiting() return redis.call('ZCARD', fresh) + redis.call('ZCARD', resync) end
local function earliest(key) return tonumber(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]) end
local function namespace_of(key) return string.match(key, '^([^/]*)/') or '' end

local rung = false
local function ring() rung = rung or redis.call('XADD', bell, 'MAXLEN', 1, '*', 'ring', 1) end

-- Stamps never tie, or the order would be that of the names.
local function new_stamp()
  local stamp = math.max(now, tonumber(redis.call('HGET', meta, 'stamp') or 0) + 1)
  redis.call('HSET', meta, 'stamp', stamp)
  return stamp
end

local function add(key, lane)
  if redis.call('ZSCORE', running, key) then
    redis.call(lane == 'fresh' and 'HSET' or 'HSETNX', dirty, key, lane)
  elseif not redis.call('ZSCORE', fresh, key) then
    local has_turn = redis.call('ZSCORE', lanes[lane].turns, namespace_of(key))
    if not has_turn or waiting() == 0 then ring() end
    local stamp = new_stamp()
    if lane == 'fresh' then redis.call('ZREM', resync, key) end
    redis.call('ZADD', lanes[lane].keys, 'NX', stamp, key)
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
      local state, field = KEYS[#KEYS], 'trigger:' .. trigger.kind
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
    TURNS,
    EARLY_RETRIES,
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
    retry_early(args.early_interval)
    update_index(lanes.fresh)
    update_index(lanes.resync)

    local taken = {}
    while #taken < args.count do
      local first, second = lanes.fresh, lanes.resync
      if (turn + 1) % args.resync_share == 0 then first, second = second, first end
      local key, stamp = pop(first, args.held, args.most or math.huge)
      if not key then key, stamp = pop(second, args.held, args.most or math.huge) end
      if not key then break end
      turn = (turn + 1) % args.resync_share
      redis.call('ZREM', early, key)
      redis.call('ZADD', running, now + args.lease, key)
      redis.call('HSET', holders, key, args.holder)
      taken[#taken + 1] = {key, attempts(key) + 1, math.max(now - stamp, 0)}
    end
    redis.call('HSET', meta, 'turn', turn)
    local due = math.min(earliest(delayed) or math.huge, next_early_retry() or math.huge)
    if unfinished then due = now end
    return {taken, due < math.huge and math.max(due - now, 0) or -1}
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
        local backoff = math.min(limiter.base * 2 ^ math.min(count, 40), limiter.cap)
        backoff = math.max(backoff, limiter.at_least)
        local in_line = draw(meta, 'bucket', now, limiter.interval, limiter.burst)
        delay = math.min(math.max(backoff, in_line), args.delay or math.huge)
        if in_line > limiter.long_line then
          draw(meta, 'bucket', now, limiter.set_aside, 0)
          if count < limiter.first_retries and backoff < delay then
            redis.call('ZADD', early, now + backoff, key)
          end
        elseif in_line > 0 then
          -- A short line has the whole rate, so no key goes early until its end.
          redis.call('HSET', meta, 'early', now + in_line + limiter.early_interval)
        end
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
