"""Django finds the console's pages here. Each module of agents/console/ registers its own."""

from django.contrib import admin
from django.contrib.auth.models import Group

import agents.console.agents
import agents.console.people
import agents.console.people_tokens
import agents.console.providers
import agents.console.records  # noqa: F401

admin.site.unregister(Group)  # access is given by roles on agents
