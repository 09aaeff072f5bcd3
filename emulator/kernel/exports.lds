{
  global: urxe_attach;
  local: *;
};
