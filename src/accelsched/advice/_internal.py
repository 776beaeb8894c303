"""What `advice` offers to the rest of the library, beyond its public names."""

from accelsched.advice._explain import select
