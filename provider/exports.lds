/* The provider registers itself from its constructor. */
{
  local: *;
};
