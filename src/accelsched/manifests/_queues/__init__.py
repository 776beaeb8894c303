"""YuniKorn's and Volcano's queues, and what runs in them, read so that a gang can be held against them."""
