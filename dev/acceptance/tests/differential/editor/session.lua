-- Edits cluster.yaml with a user's keys, and prints what was on the screen as JSON.

local seen = {}
local session

local function wait_until(what, condition)
  for _ = 1, 3000 do
    if condition() then return end
    vim.defer_fn(function() coroutine.resume(session) end, 20)
    coroutine.yield()
  end
  error("waited in vain for " .. what .. " in " .. vim.api.nvim_get_current_line())
end

local function wait_for_findings(count)
  wait_until(count .. " findings", function() return #vim.diagnostic.get(0) == count end)
end

local function underlined()
  return vim.tbl_map(function(found)
    local text = vim.api.nvim_buf_get_text(0, found.lnum, found.col, found.end_lnum, found.end_col, {})
    return found.code .. ": " .. text[1]
  end, vim.diagnostic.get(0))
end

local function floating_text()
  for _, window in ipairs(vim.api.nvim_list_wins()) do
    if vim.api.nvim_win_get_config(window).relative ~= "" then
      return table.concat(vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(window), 0, -1, false), "\n")
    end
  end
end

local function complete(keys, ending)
  vim.api.nvim_input(keys .. "<C-x><C-o>")
  wait_until(ending, function() return vim.endswith(vim.api.nvim_get_current_line(), ending) end)
end

local function edit()
  wait_for_findings(1)
  seen.underlined = underlined()

  vim.fn.search("podsubnet")
  vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.isPreferred end })
  wait_for_findings(0)

  vim.fn.search("podSubnet", "cw")
  vim.lsp.buf.hover()
  wait_until("the hover", floating_text)
  seen.hover = floating_text()

  vim.cmd("setlocal noautoindent indentexpr= completeopt=menu")
  complete("Go  - name: enable-adm", "enable-admission-plugins")
  vim.api.nvim_input("<CR>    value: NodeRestriction,AlwaysPul")
  wait_until("the typo", function() return vim.endswith(underlined()[1] or "", "AlwaysPul") end)
  seen.typed = underlined()
  complete("", "AlwaysPullImages")
  vim.api.nvim_input("<Esc>")
  wait_for_findings(0)
  vim.cmd("silent write | silent edit other.yaml")

  -- The server publishes what it has to say before it answers anything.
  local position = { textDocument = { uri = vim.uri_from_bufnr(0) }, position = { line = 0, character = 0 } }
  wait_until("an answer", function() return next(vim.lsp.buf_request_sync(0, "textDocument/hover", position) or {}) end)
  seen.other = #vim.diagnostic.get(0)
end

session = coroutine.create(function()
  local _, failure = pcall(edit)
  seen.failure = failure
  io.stdout:write(vim.json.encode(seen))
  vim.cmd("qall!")
end)
coroutine.resume(session)
