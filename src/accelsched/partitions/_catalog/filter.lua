-- The rest is the same for every catalog. Memory is in MiB, time in minutes, and a job's figures are for
-- one node. A row of limits has a floor and a ceiling for `cpus` and for `memory_mib`.

local min, max, ceil, floor, huge = math.min, math.max, math.ceil, math.floor, math.huge
local NO_VAL16, NO_VAL, INFINITE, MAX_GPUS, MAX_LINES = 65534, 4294967294, 4294967295, 128, 20
local UNCHECKED = "the site's filter cannot check the job's size: state its GPUs, CPUs and memory for each node"

-- Reading the request ------------------------------------------------------------------------------------

local function given(value, unset)
  if value ~= unset and value ~= 0 and value ~= "" then return value end
end

-- The GPUs in a list such as "gres:gpu:a100:2" (22.05) or "cpu=6,gres/gpu:a100=1" (23.11 on).
-- A later entry of a type replaces an earlier one. Each type is added to `types`, with "" for none.
local function gpus_in(list, types)
  local counts, total = {}, 0
  for entry in (list or ""):gmatch("[^,]+") do
    local rest = entry:gsub("^gres[:/]", ""):match("^gpu(.*)")
    if rest and (rest == "" or rest:find("^[:=]")) then
      local kind, count = rest:match("^(.-)[:=]%s*%+?(%d+[kKmMgGtTpP]?)$")
      local power = count and ("kmgtp"):find(count:sub(-1):lower(), 1, true) or 0
      counts[(kind or rest):sub(2)] = tonumber((count or "1"):match("%d+")) * 1024 ^ power
    end
  end
  for kind, count in pairs(counts) do
    if count > 0 then types[kind], total = true, total + count end
  end
  return total, next(counts) ~= nil
end

local function read_request(desc)
  local types = {}
  local r = {
    job = gpus_in(desc.tres_per_job, types), node = gpus_in(desc.tres_per_node or desc.gres, types),
    task = gpus_in(desc.tres_per_task, types), socket = gpus_in(desc.tres_per_socket, types),
    min_nodes = given(desc.min_nodes, NO_VAL), max_nodes = given(desc.max_nodes, NO_VAL),
    tasks = given(desc.num_tasks, NO_VAL), per_node = given(desc.ntasks_per_node, NO_VAL16),
    per_gpu = given(desc.ntasks_per_tres, NO_VAL16), sockets = given(desc.sockets_per_node, NO_VAL16),
    cpus_per_task = given(desc.cpus_per_task, NO_VAL16), min_cpus = given(desc.pn_min_cpus, NO_VAL16),
    cpus_per_gpu = gpus_in(desc.cpus_per_tres, {}), mem = desc.min_mem_per_node, mem_per_cpu = desc.min_mem_per_cpu,
    exclusive = desc.shared == 0,
  }
  local mem_per_gpu, is_set = gpus_in(desc.mem_per_tres, {})
  r.mem_per_gpu = is_set and mem_per_gpu or nil
  r.by_hardware = given(desc.cores_per_socket, NO_VAL16) or given(desc.core_spec, NO_VAL16)
    or given(desc.thread_spec, NO_VAL16) or (given(desc.threads_per_core, NO_VAL16) or 1) > 1
  r.type = next(types)
  r.two_types = r.type and next(types, r.type) ~= nil
  -- What slurmctld would work out after this filter has run.
  local fixed = not r.max_nodes or r.max_nodes == r.min_nodes
  if not r.tasks and r.per_node and fixed then r.tasks = r.per_node * (r.min_nodes or 1) end
  if r.per_gpu and r.tasks and r.job + r.node == 0 then r.job = ceil(r.tasks / r.per_gpu) end
  if r.task > 0 then
    r.tasks = r.tasks or (r.job > 0 and ceil(r.job / r.task)) or r.min_nodes
    r.per_node = r.per_node or (r.node > 0 and ceil(r.node / r.task) or nil)
  end
  local total = r.job > 0 and r.job or r.task * (r.tasks or 0)
  if r.max_nodes and total > 0 then r.max_nodes = min(r.max_nodes, total) end
  return r
end

-- The GPUs, CPUs and memory of a node that has these GPUs and tasks. Memory is nil if nothing gives it.
local function share(r, gpus, tasks)
  tasks = r.per_gpu and r.per_gpu * gpus or tasks
  local cpus = max(r.cpus_per_task and tasks * r.cpus_per_task or max(tasks, r.cpus_per_gpu * gpus), r.min_cpus or 0)
  local memory = r.mem_per_cpu and r.mem_per_cpu * cpus or r.mem_per_gpu and r.mem_per_gpu * gpus or r.mem
    or catalog.default_memory or catalog.default_memory_per_cpu and catalog.default_memory_per_cpu * cpus
  return {gpus = gpus, cpus = cpus, memory_mib = memory or 0}
end

-- The job on `nodes` to `most` nodes: the `least` and the `most` of each figure on its busiest node, and
-- the `shares` that one node may get if only the spread over nodes is unsettled.
local function spread(r, nodes, most)
  local tasks = r.tasks and ceil(r.tasks / most) or r.per_node or 1
  local gpus = given(r.node) or given(r.task * tasks) or given(ceil(r.job / most)) or r.socket * (r.sockets or 0)
  local job = {least = share(r, gpus, tasks), most = {}, shares = {}}
  local function uneven(total) return total > nodes and most > 1 end
  local uneven_gpus = r.node == 0 and r.task == 0 and uneven(r.job)
  local uneven_tasks = r.tasks and uneven(r.tasks) and not r.per_gpu and r.tasks ~= most * (r.per_node or 0)
    and r.tasks - (nodes - 1) > r.cpus_per_gpu * r.node
  local by_socket = r.socket > 0 and r.node == 0
  local all_memory = r.mem == 0 or r.mem_per_cpu == 0 or r.mem_per_gpu == 0
  local open = {gpus = r.exclusive or by_socket or uneven_gpus or uneven_tasks and r.task > 0 and r.node == 0}
  open.cpus = r.exclusive or r.by_hardware or uneven_tasks or open.gpus and (r.cpus_per_gpu > 0 or r.per_gpu)
  local by_default = not (r.mem or r.mem_per_cpu or r.mem_per_gpu or catalog.default_memory)
  open.memory_mib = job.least.memory_mib == 0 or open.cpus and (r.mem_per_cpu or by_default)
    or open.gpus and r.mem_per_gpu
  if (uneven_gpus or uneven_tasks) and job.least.memory_mib > 0
    and not (r.exclusive or r.by_hardware or by_socket or all_memory) then
    local busiest = r.tasks and min(r.tasks - (nodes - 1), r.per_node or r.tasks) or tasks
    local first, last, step = r.node, r.node, 1
    if r.node == 0 and r.task > 0 then first, last, step = r.task, r.task * busiest, r.task
    elseif r.node == 0 and r.job > 0 then first, last = 1, r.job - (nodes - 1) end
    for count = first, (last <= MAX_GPUS or first == r.node) and last or 0, step do
      local by_task = r.node == 0 and r.task > 0
      table.insert(job.shares, share(r, count, by_task and count / r.task or tasks))
      table.insert(job.shares, share(r, count, by_task and count / r.task or busiest))
    end
  end
  for figure, amount in pairs(job.least) do
    job.most[figure] = open[figure] and #job.shares == 0 and huge or amount
    for _, each in ipairs(open[figure] and job.shares or {}) do job.most[figure] = max(job.most[figure], each[figure]) end
  end
  return job
end

-- With no --nodes, a job is judged on the fewest nodes if any partition's node could hold it.
local function job_of(r)
  local nodes = max(r.min_nodes or 1, r.tasks and r.per_node and ceil(r.tasks / r.per_node) or 1)
  local job = spread(r, nodes, max(nodes, r.max_nodes or 0))
  local widest = min(given(r.job) or huge, not r.per_gpu and r.tasks or huge)
  if r.max_nodes or r.per_node or widest == huge or widest <= nodes then return job end
  local kind = given(r.type)
  for _, partition in pairs(catalog.partitions) do
    if kind == partition.gpu_type or not (kind or partition.require_gpu_type) then
      for gpus, row in pairs(catalog.limits[partition.limits]) do
        if gpus >= job.least.gpus and row.cpus[2] >= job.least.cpus then return job end
      end
    end
  end
  return spread(r, nodes, widest)
end

-- Words --------------------------------------------------------------------------------------------------

-- What a user wrote, with nothing left in it that a terminal would act on.
local function printable(text)
  return (text:sub(1, 256):gsub("[^ -~]", function(byte) return ("\\x%02x"):format(byte:byte()) end))
end

local function quoted(name) return catalog.quoted[name] or "'" .. printable(name) .. "'" end
local function whole(number) return ("%.0f"):format(number) end
local function counted(number, noun) return whole(number) .. " " .. noun .. (number == 1 and "" or "s") end

local function amount_text(figure, amount)
  if figure == "cpus" then return counted(amount, "CPU") end
  if figure == "memory_mib" then
    return (amount % 1024 == 0 and whole(amount / 1024) .. "G" or whole(amount) .. "M") .. " of memory"
  end
  if amount == huge then return "unlimited time" end
  local days = amount >= 1440 and whole(floor(amount / 1440)) .. "-" or ""
  return ("%s%02d:%02d:00 of time"):format(days, floor(amount % 1440 / 60), amount % 60)
end

local function say(code, asked, allowed, row)
  local words = {asked = asked, allowed = allowed, setting = row or "", default = ""}
  return (catalog.sentences[code]:gsub("{(%a+)}", words))
end

local function out_of_bounds(figure, amount, span, gpus)
  local bound = amount > span[2] and 2 or amount < span[1] and 1
  local row = gpus and " with " .. counted(gpus, "GPU")
  return bound and say(bound == 2 and "cpus" or "cpus-floor", amount_text(figure, amount), amount_text(figure, span[bound]), row)
end

local function wrong_count(counts, gpus)
  local n = #counts
  local text = n == 0 and "no" or n > 2 and counts[n] - counts[1] == n - 1 and counts[1] .. " to " .. counts[n]
    or table.concat(counts, ", ", 1, n - 1) .. (n > 1 and " or " or "") .. counts[n]
  return "takes " .. text .. (n == 1 and counts[1] == 1 and " GPU" or " GPUs") .. " a node, not " .. whole(gpus)
end

-- Routing ------------------------------------------------------------------------------------------------

local function set_of(names)
  local set = {}
  for _, name in ipairs(names or {}) do set[name] = true end
  return names and set
end

local function within(row, least, most)
  return row and row.cpus[1] <= least.cpus and most.cpus <= row.cpus[2]
    and row.memory_mib[1] <= least.memory_mib and most.memory_mib <= row.memory_mib[2]
end

-- Why the rows of a partition refuse the job however it turns out; or nil and whether they are sure to take it.
local function judge_size(job, rows)
  local counts, possible, cpus_fit, both_fit = {}, {}, false, false
  local function overlaps(row, figure) return row[figure][1] <= job.most[figure] and job.least[figure] <= row[figure][2] end
  for gpus in pairs(rows) do table.insert(counts, gpus) end
  table.sort(counts)
  for _, gpus in ipairs(counts) do
    if job.least.gpus <= gpus and gpus <= job.most.gpus then
      table.insert(possible, 1, gpus)
      cpus_fit = cpus_fit or overlaps(rows[gpus], "cpus")
      both_fit = both_fit or overlaps(rows[gpus], "cpus") and overlaps(rows[gpus], "memory_mib")
    end
  end
  if #possible == 0 then return wrong_count(counts, job.least.gpus) end
  local figure = cpus_fit and "memory_mib" or "cpus"
  for _, gpus in ipairs(both_fit and {} or possible) do
    local why = out_of_bounds(figure, job.least[figure], rows[gpus][figure], gpus)
    if why then return why end
  end
  local sure = within(rows[job.least.gpus], job.least, #job.shares > 0 and job.least or job.most)
  for _, each in ipairs(job.shares) do sure = sure and within(rows[each.gpus], each, each) end
  return nil, sure and (#job.shares > 0 or job.most.gpus == job.least.gpus)
end

-- Returns why a partition refuses the job, whether it is sure to take it, and whether it is closed to every
-- job of this user, account, QoS and GPU type.
local function judge(job, name)
  local partition = catalog.partitions[name]
  if job.cpu_partitions[name] then return job.least.gpus > 0 and wrong_count({}, job.least.gpus) or nil, true end
  local closed = job.account_route and not job.account_route[name] and say("account-route", quoted(job.account))
    or job.qos_route and not job.qos_route[name] and say("qos-route", quoted(job.qos))
    or not partition and say("unknown-partition")
    or job.type and job.type ~= partition.gpu_type and say("gpu-type", quoted(job.type), quoted(partition.gpu_type))
    or not job.type and partition.require_gpu_type and say("gpu-type-required", nil, quoted(partition.gpu_type))
    or partition.group and not (catalog.groups[partition.group] or {})[job.user] and say("user", nil, quoted(partition.group))
  if closed then return closed, false, true end
  closed = partition.account and partition.account ~= job.account and say("account", nil, quoted(partition.account))
  local why = job.time and out_of_bounds("time", job.time, {partition.min_time or 0, partition.max_time or huge})
  if why or closed then return why or closed, false, closed end
  return judge_size(job, catalog.limits[partition.limits])
end

-- Returns the outcome, the partitions that do not refuse the job, and the lines of the message.
local function route(job, asked)
  local without_gpus = job.least.gpus == 0 and #catalog.cpu_partitions > 0 and catalog.cpu_partitions
  local names = #asked > 0 and asked or without_gpus or catalog.qos_routes[job.qos] or catalog.account_routes[job.account]
    or catalog.default_route
  local takers, open, all, bad, sure_ones = {}, {}, {}, nil, 0
  for _, name in ipairs(names) do
    local why, sure, closed = judge(job, name)
    local known = catalog.partitions[name] or job.cpu_partitions[name]
    if not why then
      table.insert(takers, name)
      sure_ones = sure_ones + (sure and 1 or 0)
    elseif #asked > 0 then
      bad = bad or "partition " .. (known and name or printable(name)) .. " " .. why
    elseif known then
      table.insert(all, "partition " .. name .. " " .. why)
      if not closed then table.insert(open, all[#all]) end
    end
  end
  local short = job.least.cpus < job.least.gpus
  for _, each in ipairs(job.shares) do short = short or each.cpus < each.gpus end
  short = short and catalog.require_cpu_per_gpu
  local why = job.type and not catalog.gpu_types[job.type] and say("unknown-gpu-type", quoted(job.type))
    or short and job.most.cpus < job.least.gpus and say("fewer-cpus-than-gpus")
    or bad or #takers == 0 and job.most.gpus == 0 and say("no-gpu")
  if why then return "invalid", {}, {why} end
  if #takers == 0 then
    table.insert(#open > 0 and open or all, 1, say("no-partition"))
    return "invalid", {}, #open > 0 and open or all
  end
  if short or sure_ones < (#asked > 0 and #asked or 1) then return "unknown", takers, {say("unsettled"), UNCHECKED} end
  return "valid", takers, {}
end

-- What slurmctld calls -----------------------------------------------------------------------------------

function slurm_job_submit(desc, part_list, submit_uid)
  local r = read_request(desc)
  if r.two_types then
    slurm.log_user("%s", "invalid: a job with GPUs of two types cannot be routed")
    return slurm.ERROR
  end
  local job, asked = job_of(r), {}
  for name in (desc.partition or ""):gmatch("[^,]+") do table.insert(asked, name) end
  job.type, job.user, job.account, job.qos = given(r.type), desc.user_name, given(desc.account), given(desc.qos)
  job.time = desc.time_limit == INFINITE and huge or given(desc.time_limit, NO_VAL) or catalog.default_time
  job.account_route, job.qos_route = set_of(catalog.account_routes[job.account]), set_of(catalog.qos_routes[job.qos])
  job.cpu_partitions = set_of(catalog.cpu_partitions)
  local outcome, takers, lines = route(job, asked)
  for number = 1, min(#lines, MAX_LINES) do
    slurm.log_user("%s", (number == 1 and outcome .. ": " or "") .. lines[number])
  end
  if outcome == "invalid" or outcome == "unknown" and catalog.refuse_unknown then return slurm.ERROR end
  if #asked == 0 then desc.partition = table.concat(takers, ",") end
  return slurm.SUCCESS
end

-- `scontrol update` could otherwise turn an accepted job into one that the catalog refuses.
local JUDGED = {
  partition = "", account = "", qos = "", tres_per_job = "", tres_per_node = "", tres_per_task = "",
  tres_per_socket = "", cpus_per_tres = "", mem_per_tres = "", min_mem_per_node = "", min_mem_per_cpu = "",
  min_nodes = NO_VAL, max_nodes = NO_VAL, num_tasks = NO_VAL, min_cpus = NO_VAL,
  cpus_per_task = NO_VAL16, pn_min_cpus = NO_VAL16, ntasks_per_node = NO_VAL16, shared = NO_VAL16,
}

function slurm_job_modify(desc, job_rec, part_list, modify_uid)
  for field, unset in pairs(modify_uid ~= 0 and JUDGED or {}) do
    if desc[field] ~= nil and desc[field] ~= unset then
      slurm.log_user("%s", "only root can change a job's size, partition, account or QoS; submit it again instead")
      return slurm.ESLURM_ACCESS_DENIED or slurm.ERROR
    end
  end
  return slurm.SUCCESS
end

return slurm.SUCCESS
