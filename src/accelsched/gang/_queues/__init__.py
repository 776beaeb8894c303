"""Whether a gang fits its YuniKorn or Volcano queue, ever and now."""
