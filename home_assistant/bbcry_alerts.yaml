blueprint:
  name: Bbcry alerts
  description: >-
    Alerts you when the baby cries, when Bbcry can't hear, and when it is unavailable.
    Bbcry is not a medical device, and misses some cries.
  domain: automation
  input:
    crying:
      name: Crying
      selector:
        entity:
          filter: { integration: mqtt, domain: binary_sensor, device_class: sound }
    cant_hear:
      name: Can't hear
      selector:
        entity:
          filter: { integration: mqtt, domain: binary_sensor, device_class: problem }
    missed_cry:
      name: Cried while offline
      selector:
        entity:
          filter: { integration: mqtt, domain: binary_sensor }
    snooze:
      name: Snooze
      description: While it is on, crying raises no alert. A loss of sound still does.
      selector:
        entity:
          filter: { integration: mqtt, domain: switch }
    test:
      name: Test alert
      description: Set off by `bbcry listen --check`.
      selector:
        entity:
          filter: { integration: mqtt, domain: binary_sensor }
    patience:
      name: Patience
      description: How long the sound, or the monitor, may be gone before you are told.
      default: 10
      selector:
        number: { min: 0, max: 300, unit_of_measurement: s }
    alert:
      name: Alert
      description: What to do, such as notify a phone. Use the variables `title` and `message`.
      default:
        - action: persistent_notification.create
          data: { title: "{{ title }}", message: "{{ message }}" }
      selector:
        action:

mode: parallel

variables:
  crying: !input crying
  snooze: !input snooze
  title: "{{ device_attr(crying, 'name_by_user') or device_attr(crying, 'name') }}"
  messages:
    crying: A baby is crying.
    missed_cry: A baby cried while Bbcry could not reach Home Assistant.
    cant_hear: Bbcry can't hear.
    unavailable: Bbcry is unavailable, so nobody is listening.
    test: "TEST: this is how an alert arrives."
  message: "{{ messages[trigger.id] }}"

triggers:
  - { id: crying, trigger: state, entity_id: !input crying, to: "on" }
  - { id: crying, trigger: state, entity_id: !input snooze, from: "on", to: "off" }
  - { id: cant_hear, trigger: state, entity_id: !input cant_hear, to: "on", for: { seconds: !input patience } }
  - { id: unavailable, trigger: state, entity_id: !input crying, to: unavailable, for: { seconds: !input patience } }
  - { id: missed_cry, trigger: state, entity_id: !input missed_cry, to: "on" }
  - { id: test, trigger: state, entity_id: !input test, to: "on" }
  # A monitor that died while Home Assistant was down changes no state.
  - { id: unavailable, trigger: homeassistant, event: start }

actions:
  - if: "{{ trigger.platform == 'homeassistant' }}"
    then:
      - delay: { seconds: 30 }
  - condition: "{{ trigger.id != 'unavailable' or not has_value(crying) }}"
  - condition: "{{ trigger.id != 'crying' or (is_state(crying, 'on') and not is_state(snooze, 'on')) }}"
  - sequence: !input alert
