// Runs a sieve, trees of tables, float arithmetic and string handling in Lua.
#include <stdio.h>
#include <stdlib.h>

#include "lauxlib.h"
#include "lualib.h"

static const char script[] =
    "local function primes(limit)\n"
    "  local struck, found = {}, 0\n"
    "  for n = 2, limit do\n"
    "    if not struck[n] then found = found + 1; for multiple = n * n, limit, n do struck[multiple] = true end end\n"
    "  end\n"
    "  return found\n"
    "end\n"
    "local function tree(depth) return depth == 0 and {} or {left = tree(depth - 1), right = tree(depth - 1)} end\n"
    "local function size(node) return node.left and 1 + size(node.left) + size(node.right) or 1 end\n"
    "local function escapes(steps)\n"
    "  local count = 0\n"
    "  for row = -20, 20 do for column = -40, 10 do\n"
    "    local x, y = 0.0, 0.0\n"
    "    for _ = 1, steps do x, y = x * x - y * y + column / 20, 2 * x * y + row / 20; if x * x + y * y > 4 then count = count + 1; break end end\n"
    "  end end\n"
    "  return count\n"
    "end\n"
    "local function vowels(count)\n"
    "  local names, found = {}, 0\n"
    "  for n = 1, count do names[n] = ('%x'):format(n * n):reverse() .. 'u' end\n"
    "  table.sort(names)\n"
    "  for _ in table.concat(names):gmatch('[aeu]+') do found = found + 1 end\n"
    "  return found\n"
    "end\n"
    "for round = 1, ... do print(primes(20000 + round), size(tree(12)), escapes(60), vowels(2000)) end\n";

int main(int argc, char **argv) {
  lua_State *lua = luaL_newstate();
  luaL_openlibs(lua);
  if (luaL_loadstring(lua, script) != LUA_OK) return 1;
  lua_pushinteger(lua, atoi(argv[1]));
  return lua_pcall(lua, 1, 0, 0) != LUA_OK;
}
