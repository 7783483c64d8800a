"""The counting of social posts by place, topic and window. Nothing else of a post leaves this package."""
