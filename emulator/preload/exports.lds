/* Only the hooks are visible. This hides the C++ runtime as well. */
{
  local: _Z*; __cxa_*; __gxx_*; __bss_start; _edata; _end;
};
