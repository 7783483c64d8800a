"""Moved to `zones`."""

from fastapi import APIRouter

from tocsin.app.zones import FeedFormat
from tocsin.web.routes.zones import feed_response

__all__ = ["FeedFormat", "feed_response"]

router = APIRouter()
