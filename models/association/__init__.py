"""Association: the serving cell, subchannel and power of each UE, for the most bits per joule."""
