"""What the data of one look is taken to be. Nothing here searches.

Positions are apparent positions in the look's frame (see `spotlight.samples`): u toward the antenna, v along
its track, and w normal to both. A cell is the resolution along one of them.
"""
