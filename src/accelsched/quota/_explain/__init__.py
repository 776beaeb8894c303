"""From a head that got nothing to the reasons why."""
