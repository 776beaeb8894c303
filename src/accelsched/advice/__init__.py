"""Answers across domains: what will happen to each job, and why."""

from accelsched.advice._explain import Explanation, Outcome, explain

__all__ = ["Explanation", "Outcome", "explain"]
