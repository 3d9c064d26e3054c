"""One reader for each data set, in its upstream layout. Each gives a list of `Example`."""
