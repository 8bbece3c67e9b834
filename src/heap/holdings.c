#include "src/heap/holdings.h"

#include "src/common/hash.h"
#include "src/heap/family.h"

static void give_roles(struct process *process, struct sample *sample, struct amount weight,
                       unsigned roles) {
  sample->roles |= roles;
  if (roles & ROLE_CHARGED) {
    gauge_add(&sample->tally->charged, &process->heap->charged, weight, process->clock);
    chronicle_charge(process, sample, weight.bytes);
  }
  if (roles & ROLE_KEPT)
    sample->tally->kept = amount_plus(sample->tally->kept, weight);
}

static void take_roles(struct process *process, struct sample *sample, struct amount weight,
                       unsigned roles) {
  sample->roles &= ~roles;
  if ((roles & ROLE_CHARGED) && process->state == PROCESS_RUNNING) {
    gauge_subtract(&sample->tally->charged, &process->heap->charged, weight);
    chronicle_discharge(process, sample, weight.bytes);
  }
  if (roles & ROLE_KEPT)
    sample->tally->kept = amount_minus(sample->tally->kept, weight);
}

static enum holder_kind who_may_have(unsigned role) {
  return role == ROLE_CHARGED ? RUNNING_HOLDER : ANY_HOLDER;
}

static void pass_role_on(struct process *process, const struct sample *sample, unsigned role) {
  struct holder heir = family_find_holder(process, sample, who_may_have(role), 0);
  if (heir.sample != NULL && !(heir.sample->roles & role))
    give_roles(heir.process, heir.sample, process_weigh(heir.process, heir.sample), role);
}

// Returns the roles that fall to a restored sample.
static unsigned share_with_relatives(struct process *process, struct sample *sample) {
  struct holder twin = family_find_holder(process, sample, ANY_HOLDER, 0);
  if (twin.sample == NULL)
    return ROLE_CHARGED | ROLE_KEPT;
  twin.sample->roles |= ROLE_SHARED;
  twin.process->shares_samples = process->shares_samples = true;
  if (sample->tally->inherited) {
    bool is_charged = family_find_holder(process, sample, RUNNING_HOLDER, 0).sample != NULL;
    return ROLE_SHARED | (is_charged ? 0 : ROLE_CHARGED);
  }
  for (unsigned role = ROLE_CHARGED; role <= ROLE_KEPT; role *= 2) {
    twin = family_find_holder(process, sample, who_may_have(role), role);
    if (twin.sample != NULL)
      take_roles(twin.process, twin.sample, process_weigh(twin.process, twin.sample), role);
  }
  return ROLE_SHARED | ROLE_CHARGED | ROLE_KEPT;
}

// Returns the sample's weight.
static struct amount release(struct process *process, struct sample *sample) {
  struct amount weight = process_weigh(process, sample);
  unsigned roles = sample->roles & (ROLE_CHARGED | ROLE_KEPT);
  gauge_subtract(&sample->tally->held, &process->held, weight);
  take_roles(process, sample, weight, roles);
  sample->tally->freed_time = sample->time;
  for (unsigned role = ROLE_CHARGED; (sample->roles & ROLE_SHARED) && role <= ROLE_KEPT; role *= 2)
    if (roles & role)
      pass_role_on(process, sample, role);
  return weight;
}

void holdings_add(struct process *process, struct site *site, const struct wire_alloc *record,
                  bool restored) {
  struct sample *sample = sample_map_claim(&process->samples, record->address);
  if (sample->tally != NULL)
    release(process, sample);
  bool inherited = process->forked && record->time < process->identity.start_time;
  struct tally *tally =
      tally_set_get(&process->tallies, site, record->size, process->interval, inherited);
  // Not from the address or the time, so that a seeded run gives the same figures again.
  uint64_t dither = hash_mix(process->heap->events) >> (64 - DITHER_BITS);
  *sample = (struct sample){record->address, record->time, record->size, dither, 0, NULL};
  sample->tally = tally;

  struct amount weight = process_weigh(process, sample);
  if (!inherited && (!restored || (process->replaying && record->time > process->counted_until)))
    tally->allocated = amount_plus(tally->allocated, weight);
  gauge_add(&tally->held, &process->held, weight, process->clock);
  give_roles(process, sample, weight,
             restored ? share_with_relatives(process, sample) : ROLE_CHARGED | ROLE_KEPT);
}

void holdings_remove(struct process *process, uint64_t address) {
  struct sample *sample = sample_map_find(&process->samples, address);
  if (sample != NULL) {
    chronicle_note_free(process, sample, release(process, sample).bytes);
    sample_map_remove(&process->samples, sample);
  }
}

void holdings_release_all(struct process *process) {
  struct sample *sample;
  SAMPLE_EACH(sample, &process->samples)
    release(process, sample);
  sample_map_clear(&process->samples);
}

void holdings_freeze(struct process *process) {
  family_note_end(process);
  ARRAY_EACH(tally, process->tallies.all)
    gauge_subtract(&(*tally)->charged, &process->heap->charged, (*tally)->charged.now);
  if (!process->shares_samples)
    return;
  struct sample *sample;
  SAMPLE_EACH(sample, &process->samples) {
    if ((sample->roles & ROLE_SHARED) && (sample->roles & ROLE_CHARGED))
      pass_role_on(process, sample, ROLE_CHARGED);
    sample->roles &= ~(unsigned)ROLE_CHARGED;
  }
}

// One ended holder of a block is enough, to inherit ROLE_KEPT or to be found by a late relative.
static bool is_redundant(struct process *process, const struct sample *sample) {
  return (sample->roles & ROLE_SHARED) && !(sample->roles & ROLE_KEPT) &&
         family_find_holder(process, sample, ENDED_HOLDER, 0).sample != NULL;
}

static bool family_needs(struct process *process, const struct sample *sample) {
  return (sample->roles & ROLE_SHARED) && !is_redundant(process, sample) &&
         family_find_holder(process, sample, RUNNING_HOLDER, 0).sample != NULL;
}

bool holdings_thin_out(struct process *process, bool is_settled) {
  struct sample_map remaining = {0};
  bool needed_by_family = !is_settled;
  struct sample *sample;
  if (process->shares_samples || process->generated_code != NULL) {
    SAMPLE_EACH(sample, &process->samples) {
      bool needed = is_settled ? family_needs(process, sample) : !is_redundant(process, sample);
      // Generated code is named by each sample's own time.
      if (needed || (sample->tally->site->stack->has_generated_code && (sample->roles & ROLE_KEPT)))
        *sample_map_claim(&remaining, sample->address) = *sample;
      needed_by_family |= needed;
    }
  }
  sample_map_clear(&process->samples);
  process->samples = remaining;
  return needed_by_family;
}
