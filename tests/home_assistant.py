"""Runs Home Assistant with MQTT and one automation, for its own Python: home_assistant.py FOLDER BROKER_PORT BLUEPRINT.

It serves nothing and discovers no network. It prints each change of state and each alert, and reads services to call.
"""

import asyncio
import json
import shutil
import sys
from pathlib import Path

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.auth import auth_manager_from_config
from homeassistant.setup import async_setup_component

FOLDER, PORT, BLUEPRINT = Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
INPUTS = {
    "crying": "binary_sensor.cot_crying",
    "cant_hear": "binary_sensor.cot_can_t_hear",
    "test": "binary_sensor.cot_test_alert",
    "missed_cry": "binary_sensor.cot_cried_while_offline",
    "snooze": "switch.cot_snooze",
    "patience": 1,
    "alert": [{"event": "alert", "event_data": {"text": "{{ title }}: {{ message }}"}}],
}


def say(*pair):
    print(json.dumps(pair), flush=True)


async def main():
    (FOLDER / "blueprints/automation").mkdir(parents=True)
    (FOLDER / "configuration.yaml").touch()
    shutil.copy(BLUEPRINT, FOLDER / "blueprints/automation")
    hass = core.HomeAssistant(str(FOLDER))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth_manager_from_config(hass, [], [])
    hass.config.components.update({"http", "file_upload", "websocket_api"})  # taken as set up, so that none listens
    hass.bus.async_listen("alert", core.callback(lambda event: say("alert", event.data["text"])))
    hass.bus.async_listen("state_changed", core.callback(show_state))
    automation = {"use_blueprint": {"path": BLUEPRINT.name, "input": INPUTS}}
    assert await async_setup_component(hass, "homeassistant", {})
    assert await async_setup_component(hass, "automation", {"automation": [automation]})
    await hass.async_start()
    flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    plain = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
    settings = {"broker": "127.0.0.1", "port": PORT, "other_settings": plain}
    flow = await hass.config_entries.flow.async_configure(flow["flow_id"], settings)
    assert flow["type"] == "create_entry", flow
    say("ready", True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        service, entity = line.split()
        await hass.services.async_call(*service.split("."), {"entity_id": entity})


def show_state(event):
    if state := event.data["new_state"]:
        say(state.entity_id, state.state)


asyncio.run(main())
