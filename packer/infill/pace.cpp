#include "packer/infill/pace.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <Eigen/Core>

namespace infill {

void Pace::set_tenants(Tenants tenants) {
  accounts_.resize(tenants.size());
  for (TenantId id = 0; id < tenants.size(); ++id) {
    if (!tenants[id].present) accounts_[id] = {};
  }
}

void Pace::launch(TenantId id, Duration time, double weight, Duration now) {
  Account& account = accounts_[id];
  // In sixteenths, so that sums of weights are exact.
  const Flight& flight = account.flights.push_back({time, std::ceil(16 * weight) / 16});
  if (account.flights.size() > 1) return;
  add_weight(flight.weight, now);
  account.since = now;
  account.crowding_then = crowding_;
  account.began_idle = true;
}

void Pace::finish(TenantId id, Duration now) {
  Account& account = accounts_[id];
  const Flight ended = account.flights.pop_front();
  if (learns_) learn(account, exposure(account, now), ended.time);
  add_weight((account.flights.empty() ? 0 : account.flights.front().weight) - ended.weight, now);
  account.since = now;
  account.crowding_then = crowding_;
  account.began_idle = false;
}

// One that is overdue is taken to need as long again as it is late.
Micros Pace::done(TenantId id, Duration now) const noexcept {
  const Account& account = accounts_[id];
  if (account.flights.empty()) return {};
  const Micros time = account.flights.front().time;
  const Micros progress = this->progress(account, now);
  return std::max(Micros{}, std::min(progress, (2 * time) - progress));
}

Micros Pace::time_in_flight(TenantId id, Duration now) const noexcept {
  const Account& account = accounts_[id];
  if (account.flights.empty()) return {};
  Micros left = -progress(account, now) - Micros(account.rates[2]);
  for (std::size_t i = 0; i < account.flights.size(); ++i) left += account.flights[i].time;
  return alone(id, left);
}

double Pace::crowding(Duration now) const noexcept {
  return crowding_ + (loss_ * Micros(now - changed_).count());
}

Pace::Vector Pace::exposure(const Account& account, Duration now) const noexcept {
  return {Micros(now - account.since).count(), account.crowding_then - crowding(now),
          account.began_idle ? -1.0 : 0.0};
}

Micros Pace::progress(const Account& account, Duration now) const noexcept {
  const Vector seen = exposure(account, now);
  return Micros(std::inner_product(seen.begin(), seen.end(), account.rates.begin(), 0.0));
}

void Pace::add_weight(double weight, Duration now) noexcept {
  crowding_ = crowding(now);
  changed_ = now;
  weight_ += weight;
  loss_ = weight_ > 1 ? 1 - (1 / weight_) : 0;
}

// A Kalman filter. It passes over ends that were noticed together, or after a stall of the host.
void Pace::learn(Account& account, const Vector& exposure, Micros time) noexcept {
  const double work = time.count();
  if (work <= 0 || exposure[0] < work / 4 || exposure[0] > 50 * work) return;
  const Eigen::Map<const Eigen::Vector3d> seen(exposure.data());
  Eigen::Map<Eigen::Vector3d> rates(account.rates.data());
  Eigen::Map<Eigen::Matrix3d> doubt(account.doubt.data());

  const double noise = (0.05 * work) + (0.5 * -exposure[1]) + 2;
  const Eigen::Vector3d spread = doubt * seen;
  const double variance = seen.dot(spread) + (noise * noise);
  const double limit = 3 * std::sqrt(variance);
  rates += spread * (std::clamp(work - seen.dot(rates), -limit, limit) / variance);
  doubt -= spread * spread.transpose() / variance;
  // Cards warm up and mixes change, so it never grows quite sure.
  doubt.diagonal() += (Eigen::Vector3d(0.02, 0.1, 400) - doubt.diagonal()).cwiseMax(0) * 1e-4;

  rates[0] = std::clamp(rates[0], 0.25, 4.0);
  rates[1] = std::clamp(rates[1], 0.0, 2 * rates[0]);
  rates[2] = std::clamp(rates[2], 0.0, 500.0);
}

}  // namespace infill
