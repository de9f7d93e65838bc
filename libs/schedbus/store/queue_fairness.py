"""Lua that chooses which key runs next, for the scripts in `queue_scripts`.

Its sets only order keys that wait in a lane or on a timer. Replicas of 0.1.0 know nothing of them,
and may add and take keys meanwhile, so each entry is checked before it is used.
"""

TURNS = """
-- A script holds up all of Redis, so it leaves a long job to the calls that follow.
local BATCH = 1000
local unfinished = false

-- Stamps only grow, so the keys that the index lacks are those past the last that it has.
local function update_index(lane)
  if redis.call('ZCARD', lane.keys) == 0 then
    redis.call('UNLINK', lane.index, lane.turns)
    return
  end
  local since = redis.call('ZCARD', lane.turns) > 0 and redis.call('HGET', meta, lane.mark) or 0
  local found = redis.call(
    'ZRANGEBYSCORE', lane.keys, '(' .. since, '+inf', 'WITHSCORES', 'LIMIT', 0, BATCH)
  for i = 1, #found, 2 do
    local key, stamp = found[i], found[i + 1]
    local namespace = namespace_of(key)
    redis.call('ZADD', lane.index, 0, namespace .. string.format('/%017.0f', stamp) .. key)
    redis.call('ZADD', lane.turns, 'NX', stamp, namespace)
  end
  if #found > 0 then redis.call('HSET', meta, lane.mark, found[#found]) end
  unfinished = unfinished or #found == 2 * BATCH
end

-- Of the namespaces that hold the fewest workers, the one that has waited longest for a turn.
local function next_namespace(lane, held, most)
  local holding = 0
  for _ in pairs(held) do holding = holding + 1 end
  local chosen, fewest = nil, most
  for _, namespace in ipairs(redis.call('ZRANGE', lane.turns, 0, holding)) do
    if (held[namespace] or 0) < fewest then chosen, fewest = namespace, held[namespace] or 0 end
  end
  return chosen
end

-- Take a lane's next key out of it, and count it in `held`. Returns the key and its stamp.
local function pop(lane, held, most)
  for _ = 1, BATCH do
    local namespace = next_namespace(lane, held, most)
    if not namespace then return nil end
    -- '0' is the character after '/'.
    local line = redis.call(
      'ZRANGEBYLEX', lane.index, '[' .. namespace .. '/', '(' .. namespace .. '0', 'LIMIT', 0, 2)
    if not line[2] then redis.call('ZREM', lane.turns, namespace) end
    if line[1] then
      redis.call('ZREM', lane.index, line[1])
      local stamp = tonumber(string.sub(line[1], #namespace + 2, #namespace + 18))
      local key = string.sub(line[1], #namespace + 19)
      if tonumber(redis.call('ZSCORE', lane.keys, key)) == stamp then
        redis.call('ZREM', lane.keys, key)
        redis.call('ZADD', lane.turns, 'XX', new_stamp(), namespace)
        held[namespace] = (held[namespace] or 0) + 1
        return key, stamp
      end
    end
  end
  unfinished = true
end
"""

EARLY_RETRIES = """
local WINDOW = 200

-- When the next key may run ahead of its timer, if any waits to.
local function next_early_retry()
  local first = earliest(early)
  return first and math.max(first, tonumber(redis.call('HGET', meta, 'early') or 0))
end

-- The key that looks least like one of a crowd that always fails. Among the latest to fail, it is
-- of the namespace with the fewest of them, then has failed least often, then most recently.
local function choose_early_retry()
  local keys, crowds = {}, {}
  for _, key in ipairs(redis.call('ZREVRANGEBYSCORE', early, now, '-inf', 'LIMIT', 0, WINDOW)) do
    if redis.call('ZSCORE', delayed, key) then
      keys[#keys + 1] = key
      crowds[namespace_of(key)] = (crowds[namespace_of(key)] or 0) + 1
    else
      redis.call('ZREM', early, key)
    end
  end
  local chosen, smallest, fewest = nil, math.huge, math.huge
  for _, key in ipairs(keys) do
    local crowd, failed = crowds[namespace_of(key)], attempts(key)
    if crowd < smallest or (crowd == smallest and failed < fewest) then
      chosen, smallest, fewest = key, crowd, failed
    end
  end
  return chosen
end

local function retry_early(interval)
  local key = (next_early_retry() or math.huge) <= now and choose_early_retry()
  if key then
    redis.call('HSET', meta, 'early', now + interval)
    redis.call('ZREM', early, key)
    redis.call('ZREM', delayed, key)
    add(key, 'fresh')
  end
end
"""
