"""Asks rayfit about random demands on random clusters, then gives them to real Ray and compares."""
