// Every rule sends the call back, so a decision lists all that the call breaks.

@id("support-tools")
permit (principal == Agent::"support", action, resource);

@id("flown") @outcome("resample")
@message("Part of this trip has been flown or is in the air, so you cannot cancel it. Transfer the customer to a person.")
forbid (principal, action == Action::"cancel_reservation", resource)
when { context.facts.legs.statuses.containsAny(["landed", "flying"]) };

@id("not-refundable") @outcome("resample")
@message("This {facts.reservation.cabin} reservation was booked over 24 hours ago, has no insurance, and the airline has cancelled none of its flights. Tell the customer that it cannot be cancelled.")
forbid (principal, action == Action::"cancel_reservation", resource)
unless {
  context.now.durationSince(context.facts.reservation.created_at) <= duration("24h") ||
  context.facts.legs.statuses.contains("cancelled") ||
  context.facts.reservation.cabin == "business" ||
  context.facts.reservation.insurance == "yes"
};

@id("basic-economy") @outcome("resample")
@message("The flights and dates of a basic economy reservation cannot be changed. Tell the customer so. To change only the cabin, send the flights that are booked now.")
forbid (principal, action == Action::"update_reservation_flights", resource)
when { context.facts.reservation.cabin == "basic_economy" }
unless {
  context.facts.change.flight_numbers == context.facts.reservation.flight_numbers &&
  context.facts.change.dates == context.facts.reservation.dates
};

@id("route") @outcome("resample")
@message("A change must keep the trip's origin and destination. Send every leg of the trip, with one that leaves {facts.reservation.origin} and one that arrives at {facts.reservation.destination}.")
forbid (principal, action == Action::"update_reservation_flights", resource)
unless {
  context.facts.new_legs.origins.contains(context.facts.reservation.origin) &&
  context.facts.new_legs.destinations.contains(context.facts.reservation.destination)
};

// If no bag is paid for, all must fit in the allowance. If any is, the others must use it up exactly.
// Cedar has no variables, so the allowance is written out in each of the four cases.
@id("bag-fee") @outcome("resample")
@message("Set nonfree_baggages to total_baggages minus the free bags, or to 0 if all are free, and correct the payment to match. Free bags for each passenger in basic economy, economy and business: regular members 0, 1, 2; silver 1, 2, 3; gold 2, 3, 3.")
forbid (principal, action in [Action::"book_reservation", Action::"update_reservation_baggages"], resource)
when {
  if action == Action::"book_reservation" then
    if context.args.nonfree_baggages == 0 then
      context.args.total_baggages > context.facts.booking.passengers * (
        if context.facts.customer.membership == "gold" then (if context.args.cabin == "basic_economy" then 2 else 3)
        else (if context.facts.customer.membership == "silver" then 1 else 0)
          + (if context.args.cabin == "business" then 2 else if context.args.cabin == "economy" then 1 else 0))
    else
      context.args.total_baggages - context.args.nonfree_baggages != context.facts.booking.passengers * (
        if context.facts.customer.membership == "gold" then (if context.args.cabin == "basic_economy" then 2 else 3)
        else (if context.facts.customer.membership == "silver" then 1 else 0)
          + (if context.args.cabin == "business" then 2 else if context.args.cabin == "economy" then 1 else 0))
  else
    if context.args.nonfree_baggages == 0 then
      context.args.total_baggages > context.facts.reservation.passengers * (
        if context.facts.holder.membership == "gold" then (if context.facts.reservation.cabin == "basic_economy" then 2 else 3)
        else (if context.facts.holder.membership == "silver" then 1 else 0)
          + (if context.facts.reservation.cabin == "business" then 2 else if context.facts.reservation.cabin == "economy" then 1 else 0))
    else
      context.args.total_baggages - context.args.nonfree_baggages != context.facts.reservation.passengers * (
        if context.facts.holder.membership == "gold" then (if context.facts.reservation.cabin == "basic_economy" then 2 else 3)
        else (if context.facts.holder.membership == "silver" then 1 else 0)
          + (if context.facts.reservation.cabin == "business" then 2 else if context.facts.reservation.cabin == "economy" then 1 else 0))
};

@id("certificates") @outcome("resample")
@message("A booking takes one travel certificate at most, and this has {facts.booking.certificates}. Ask the customer which to use, and how to pay the rest.")
forbid (principal, action == Action::"book_reservation", resource)
when { context.facts.booking.certificates > 1 };
