# The corpus is data, with the scripts that froze it.
collect_ignore = ["corpus"]
