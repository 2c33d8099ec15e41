import town_envs
small = town_envs.text_player(lambda prompt: '', retries=0, settings={'model': 's'})
