"""The drawings and the text that TOWN66 and TOWN66 solo share."""
