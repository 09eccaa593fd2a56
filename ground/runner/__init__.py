"""Running one script of a reproduction in a process of its own. No crawl or server uses this."""
