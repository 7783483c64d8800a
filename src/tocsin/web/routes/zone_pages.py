"""Moved to `zones`."""

from fastapi import APIRouter

router = APIRouter()
