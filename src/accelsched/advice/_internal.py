"""What `advice` offers to the rest of the library, beyond its public names."""

from accelsched.advice._explain import select
from accelsched.advice._replicas import by_job, headline, replica_paragraphs
