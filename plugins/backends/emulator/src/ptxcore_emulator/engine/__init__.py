"""Schedules threads and keeps their registers and memory."""
