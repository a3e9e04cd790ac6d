"""The consultation prompt."""
