"""Jobs as gangs for YuniKorn, Volcano and coscheduling."""
