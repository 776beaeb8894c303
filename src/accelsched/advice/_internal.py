"""What `advice` offers to the rest of the library, beyond its public names."""

from accelsched.advice._basis import bearing_on, topics_of, topics_of_status
from accelsched.advice._explain import select
from accelsched.advice._replicas import by_job, headline, replica_paragraphs
